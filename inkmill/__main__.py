from inkmill.cli import main

main()
