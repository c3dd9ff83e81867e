from numpy.ma import *  # noqa: F403
