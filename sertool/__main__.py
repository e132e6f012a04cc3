from sertool.cli.main import main

main()
