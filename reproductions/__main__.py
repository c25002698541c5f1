from reproductions.command import main

main()
