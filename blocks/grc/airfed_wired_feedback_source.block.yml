id: airfed_wired_feedback_source
label: Wired Feedback Source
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
- id: snr_db
  label: Simulated SNR (dB)
  dtype: real
  default: 15.0

outputs:
- domain: message
  id: feedback

asserts:
- ${ address.startswith('tcp://') }
- ${ -100 <= snr_db <= 120 }

templates:
  imports: from airfed.blocks.wired_feedback_source import WiredFeedbackSource
  make: |-
    WiredFeedbackSource(address=${address}, keys=${keys}, snr_db=${snr_db})
  callbacks:
  - set_snr_db(${snr_db})

documentation: |-
  For half-duplex radios: receives the feedback over ZMQ and adds simulated noise. Results must
  say that the feedback was wired.

  Input:
    None in this flowgraph. The bursts come from a Wired Feedback Sink.

  Output:
    feedback: noisy bursts for the SK Encoder.

  Parameters:
    Address: where to listen.
    CURVE key file: the .server file from `airfed keygen --kind curve`. Required beyond loopback.
    Simulated SNR (dB): of the feedback, when the SK Decoder's amplitude is 1.

file_format: 1
