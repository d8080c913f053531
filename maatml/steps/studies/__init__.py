"""Several runs from one command: seed studies and sweeps, through Hydra's launchers."""
