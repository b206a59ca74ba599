"""The pages of the forward plan and of stock health."""
