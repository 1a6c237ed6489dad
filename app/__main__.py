from maskraster.app.cli.main import main

main()
