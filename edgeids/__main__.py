from edgeids.cli.main import main

main()
