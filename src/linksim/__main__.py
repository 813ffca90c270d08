from linksim.simulator.cli import main

main(prog_name="linksim")
