from victor_edge.cli import main

main(prog_name="victor-edge")
