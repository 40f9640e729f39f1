id: airfed_field_readout
label: QT GUI Field Readout
category: '[airfed]/Displays'
flags: [python]

parameters:
- id: title
  label: Title
  dtype: string
  default: Link
- id: fields
  label: Fields
  dtype: raw
  default: ('status', 'rate')
- id: gui_hint
  label: GUI hint
  dtype: gui_hint
  hide: part

inputs:
- domain: message
  id: in

asserts:
- ${ not isinstance(fields, str) }

templates:
  imports: from airfed.blocks.field_readout import FieldReadout
  make: |-
    FieldReadout(title=${title}, fields=${fields})
    ${gui_hint() % ('self.%s.widget' % id)}

documentation: |-
  Shows the latest PDU as a line of text: the chosen metadata, then the vector if it is bytes of
  text.

  Input:
    in: PDUs, such as an SK Encoder's reports.

  Output:
    None in the flowgraph: it draws in the window.

  Parameters:
    Title: starts the line.
    Fields: the metadata to show, in its own units.
    GUI hint: the place in the window, as row, column, rows, columns.

file_format: 1
