from earlybell.cli import main

main()
