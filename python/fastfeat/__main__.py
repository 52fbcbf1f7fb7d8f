import sys

from fastfeat.cli import main

sys.exit(main())
