from airfed.host.cli.main import main

main(prog_name="airfed")
