"""Runs the command for `python -m footpath.cli`."""

from footpath.cli.main import main

main(prog_name="footpath")
