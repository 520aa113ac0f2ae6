from opharness.cli import main

raise SystemExit(main())
