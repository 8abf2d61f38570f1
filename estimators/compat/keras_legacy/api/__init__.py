"""The modules of Keras 2.2.4 that stand beside its engine and its layers."""
