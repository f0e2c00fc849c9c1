"""What the training stages share. Nothing else imports torch."""
