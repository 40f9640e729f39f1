id: airfed_analysis_server
label: Analysis Server
category: '[airfed]/Ready-made'
flags: [python, throttle]

parameters:
- id: records
  label: Records
  dtype: int
  default: 100000
- id: edges
  label: Edges
  dtype: int
  default: 8
- id: data
  label: Table
  dtype: file_open
  default: ''
- id: alpha
  label: Alpha
  dtype: real
  default: 0.1
- id: beta
  label: Beta
  dtype: real
  default: 0.05
- id: noise_sigma
  label: Noise σ
  dtype: real
  default: 0.002
- id: address
  label: Address
  dtype: string
  default: tcp://127.0.0.1:*
- id: server
  label: Server name
  dtype: string
  default: analysis
  hide: part
- id: seed
  label: Seed
  dtype: raw
  default: None
  hide: part

outputs:
- domain: message
  id: status
  optional: true
- domain: message
  id: samples
  optional: true

asserts:
- ${ 1 <= edges <= records }
- ${ 0 < alpha < 1 }
- ${ 0 < beta < 1 }
- ${ noise_sigma >= 0 }

templates:
  imports: from airfed.blocks.analysis_server import AnalysisServer
  make: |-
    AnalysisServer(records=${records}, edges=${edges}, data=${data}, alpha=${alpha}, beta=${beta},
        noise_sigma=${noise_sigma}, address=${address}, server=${server}, seed=${seed})
  callbacks:
  - set_noise_sigma(${noise_sigma})

documentation: |-
  A Query Source, a Simulated Link and an Answer Sink: a whole link that serves certified
  answers to an outside analyst, and stops if it leaves its certified range.

  Input:
    None in the flowgraph: requests come over ZeroMQ.

  Output:
    status: after each reply, for QT GUI Certificate.
    samples: PDUs of the complex samples received.

  Parameters:
    Records: over all edges.
    Edges: how many share the records.
    Table: a CSV, TSV or NumPy file that is the population. Empty means synthetic data.
    Alpha: the error that no answer may reach, on a scale of 0 to 1.
    Beta: the probability that some answer reaches it.
    Noise σ: standard deviation per real dimension, against a full amplitude of 1. It can change
      while the flowgraph runs.
    Address: where to listen, on loopback. With * the system picks a port, which QT GUI Certificate
      shows.
    Server name: each server in a flowgraph needs its own.
    Seed: an integer makes the simulation repeatable. None draws a fresh one.

file_format: 1
