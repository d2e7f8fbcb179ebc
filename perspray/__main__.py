from perspray.cli import main

main()
