from collective_services.cli import main

main()
