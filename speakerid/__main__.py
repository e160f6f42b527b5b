"""The program's entry point."""


def start() -> None:
    """Import the command line and run it. A Ctrl-C meanwhile ends it as quietly as a later one."""
    try:
        from speakerid.cli import main

        main()
    except KeyboardInterrupt:
        raise SystemExit(130) from None


if __name__ == "__main__":
    start()
