"""What every check uses to call the op and to judge the answer."""
