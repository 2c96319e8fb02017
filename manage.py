#!/usr/bin/env python
from dynmodel.project.console import main

if __name__ == "__main__":
    main()
