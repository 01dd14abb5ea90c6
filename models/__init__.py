"""The pre-trained model, installed as `edgeids.models`."""
