from gpukit.cli._main import main

main()
