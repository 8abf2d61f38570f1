import tensorflow as tf
from common import case, contrib


@case
def model_analysis():
    analyzer = contrib.tfprof.model_analyzer
    tf.layers.dense(tf.ones([2, 3]), 4, use_bias=False)
    graph = tf.get_default_graph()
    sizes = analyzer.print_model_analysis(graph, tfprof_options=analyzer.TRAINABLE_VARS_PARAMS_STAT_OPTIONS)
    options = dict(analyzer.FLOAT_OPS_OPTIONS, trim_name_regexes=[".*Initializer.*"])
    work = analyzer.print_model_analysis(graph, tfprof_options=options)
    return [sizes.total_parameters, work.total_float_ops, sorted(analyzer.advise(graph).checkers)]
