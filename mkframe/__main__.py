from mkframe.cli.main import main

main()
