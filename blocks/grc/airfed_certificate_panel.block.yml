id: airfed_certificate_panel
label: QT GUI Certificate
category: '[airfed]/Displays'
flags: [python]

parameters:
- id: server
  label: Server name
  dtype: string
  default: analysis
  hide: part
- id: gui_hint
  label: GUI hint
  dtype: gui_hint
  hide: part

inputs:
- domain: message
  id: in

asserts:
- ${ len(server) > 0 }

templates:
  imports: from airfed.blocks.certificate_panel import CertificatePanel
  make: |-
    CertificatePanel(server=${server})
    ${gui_hint() % ('self.%s.widget' % id)}

documentation: |-
  Shows whether the run is certified and why not, the queries left, and the address for an outside
  analyst.

  Input:
    in: the status of a Link Supervisor, Simulated Link or Analysis Server.

  Output:
    None in the flowgraph: it draws in the window.

  Parameters:
    Server name: the name of the Query Source or Analysis Server.
    GUI hint: the place in the window, as row, column, rows, columns.

file_format: 1
