id: airfed_field_plot
label: QT GUI Field Plot
category: '[airfed]/Displays'
flags: [python]

parameters:
- id: title
  label: Title
  dtype: string
  default: Answers against truth
- id: x
  label: X field
  dtype: string
  default: query
- id: fields
  label: Fields
  dtype: raw
  default: ('answer', 'truth')
- id: history
  label: History (PDUs)
  dtype: int
  default: 100
  hide: part
- id: gui_hint
  label: GUI hint
  dtype: gui_hint
  hide: part

inputs:
- domain: message
  id: in

asserts:
- ${ len(fields) > 0 and not isinstance(fields, str) }
- ${ history >= 2 }

templates:
  imports: from airfed.blocks.field_plot import FieldPlot
  make: |-
    FieldPlot(title=${title}, x=${x}, fields=${fields}, history=${history})
    ${gui_hint() % ('self.%s.widget' % id)}

documentation: |-
  Plots numbers from the metadata of PDUs, such as an Answer Scorer's scores or an SK Encoder's
  stats.

  Input:
    in: PDUs. One that lacks a field is left out.

  Output:
    None in the flowgraph: it draws in the window.

  Parameters:
    Title: shown above the plot.
    X field: the metadata on the horizontal axis. The plot starts anew when it falls back.
    Fields: the metadata to draw, in its own units.
    History (PDUs): how many to keep.
    GUI hint: the place in the window, as row, column, rows, columns.

file_format: 1
