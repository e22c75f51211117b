from deskspec.cli import main

main()
