"""The ROS 2 node: it converts messages, calls the core, and publishes. Nothing else imports ROS."""
