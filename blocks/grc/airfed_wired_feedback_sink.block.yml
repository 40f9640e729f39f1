id: airfed_wired_feedback_sink
label: Wired Feedback Sink
category: '[airfed]/Feedback link'
flags: [python]

parameters:
- id: address
  label: Address
  dtype: string
  default: tcp://127.0.0.1:5570
- id: keys
  label: CURVE key file
  dtype: file_open
  default: ''

inputs:
- domain: message
  id: feedback

asserts:
- ${ address.startswith('tcp://') }

templates:
  imports: from airfed.blocks.wired_feedback_sink import WiredFeedbackSink
  make: |-
    WiredFeedbackSink(address=${address}, keys=${keys})

documentation: |-
  For half-duplex radios: takes the SK Decoder's feedback to the sender over ZMQ instead of the
  air.

  Input:
    feedback: bursts from the SK Decoder.

  Output:
    None in this flowgraph. The bursts come out of a Wired Feedback Source.

  Parameters:
    Address: where the Wired Feedback Source listens.
    CURVE key file: the .client file from `airfed keygen --kind curve`. Required beyond loopback.

file_format: 1
