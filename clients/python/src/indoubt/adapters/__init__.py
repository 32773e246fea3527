"""One module for each agent framework. Each needs the package's extra of the same name."""
