"""`python -m karstwave`."""

from karstwave.cli.app import main

main()
