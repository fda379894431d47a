from indexer.cli.main import main

main(prog_name="nearfold")
