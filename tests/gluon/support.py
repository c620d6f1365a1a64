from elit_bert.gluon.runtime import gluon_networks


def network_of(model):
    return gluon_networks(model).network
