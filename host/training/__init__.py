"""Federated training over the secure link, and the same task on the analog link."""
