from kuiper_client.cli import main

main()
