id: airfed_sk_file_source
label: SK File Source
category: '[airfed]/Feedback link'
flags: [python]

parameters:
- id: path
  label: File
  dtype: file_open
  default: ''

inputs:
- domain: message
  id: report
  optional: true

outputs:
- domain: message
  id: message

asserts:
- ${ isinstance(path, str) }

templates:
  imports: from airfed.blocks.sk_file_source import SkFileSource
  make: |-
    SkFileSource(path=${path})

documentation: |-
  Gives one file to an SK Encoder when the flowgraph starts, and prints what became of it.

  Input:
    report: the SK Encoder's port of that name.

  Output:
    message: the file's bytes, once.

  Parameters:
    File: up to 100,000,000 bytes. Required.

file_format: 1
