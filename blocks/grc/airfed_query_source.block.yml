id: airfed_query_source
label: Query Source (ZMQ)
category: '[airfed]/Analysis'
flags: [python]

parameters:
- id: address
  label: Address
  dtype: string
  default: tcp://127.0.0.1:*
- id: keys
  label: CURVE keys
  dtype: file_open
  default: ''
- id: timeout_s
  label: Timeout (s)
  dtype: real
  default: 60.0
- id: server
  label: Server name
  dtype: string
  default: analysis
  hide: part

outputs:
- domain: message
  id: requests

asserts:
- ${ address.startswith('tcp://') }
- ${ timeout_s > 0 }
- ${ len(server) > 0 }

templates:
  imports: from airfed.blocks.query_source import QuerySource
  make: |-
    QuerySource(address=${address}, keys=${keys}, timeout_s=${timeout_s}, server=${server})

documentation: |-
  Takes requests from analysts over ZeroMQ and passes them on one at a time. It refuses a malformed
  frame itself.

  Input:
    None in the flowgraph: requests come over ZeroMQ.

  Output:
    requests: PDUs of bytes, each a hello or an ask in JSON. Metadata ticket must come back with the
      reply.

  Parameters:
    Address: where to listen. With * the system picks a free port, which the block's address
      attribute holds. Any address beyond loopback needs keys.
    CURVE keys: a .server file from airfed keygen --kind curve. Only the matching client is then
      admitted.
    Timeout (s): how long a request may stay in the flowgraph before the analyst is told so.
    Server name: pairs a Query Source with its Answer Sink. Each pair needs its own.

file_format: 1
