id: airfed_answer_sink
label: Answer Sink (ZMQ)
category: '[airfed]/Analysis'
flags: [python]

parameters:
- id: server
  label: Server name
  dtype: string
  default: analysis
  hide: part

inputs:
- domain: message
  id: replies

asserts:
- ${ len(server) > 0 }

templates:
  imports: from airfed.blocks.answer_sink import AnswerSink
  make: |-
    AnswerSink(server=${server})

documentation: |-
  Sends each reply to the analyst who asked, through the Query Source's socket.

  Input:
    replies: PDUs of bytes, each a reply in JSON. One without the waiting request's ticket is
      dropped.

  Output:
    None in the flowgraph: replies leave over ZeroMQ.

  Parameters:
    Server name: pairs a Query Source with its Answer Sink. Each pair needs its own.

file_format: 1
