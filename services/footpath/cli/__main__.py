from footpath.cli.main import main

main(prog_name="footpath")
