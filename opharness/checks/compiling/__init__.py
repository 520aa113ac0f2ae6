"""The op under torch.compile."""
