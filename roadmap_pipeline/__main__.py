"""`python -m roadmap_pipeline` is the `roadmap` command."""

from roadmap_pipeline.cli import main

if __name__ == "__main__":
    main()
