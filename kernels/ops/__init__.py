"""The elementwise ops of TensorFlow's kernel generator, at any rank and with broadcasting."""
