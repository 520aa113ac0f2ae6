# opharness itself loads through its entry point. Its tests drive it through pytester.
pytest_plugins = ["pytester"]
