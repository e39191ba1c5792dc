from lagscope.cli.main import run

run()
