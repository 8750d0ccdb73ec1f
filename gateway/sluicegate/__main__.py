from sluicegate.cli.app import main

main()
