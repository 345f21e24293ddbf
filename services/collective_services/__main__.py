from collective_services.tools.cli import main

main()
