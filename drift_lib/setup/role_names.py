"""The names that people give to a model's outputs and labels. Each is matched against a whole name in snake_case."""

_LABEL_WORD = r"label|target|outcome|actual|truth|observed"
LABEL = rf"(\w+_)?({_LABEL_WORD})s?|(\w+_)?(true|gt)|y|y_?(true|test|obs|val)|(true|actual|label)_\w+"
# These also name features, as `class` does that of a ticket, so the values must bear them out.
DOUBTFUL_LABEL = r"class|response|result|status|(target|observed|real)_\w+"
_EVENT = r"(fraud|churn|cancel|default|convert|conversion|click|spam|chargeback|approv|surviv|readmit|purchas)[a-z]*"
EVENT_FLAG = rf"((is|has|was|did)_)?{_EVENT}(_flag)?"

_SCORE_WORD = r"scores?|probs?|probas?|probability|probabilities|propensity|confidence|likelihood"
SCORE = rf"(\w+_)?({_SCORE_WORD})(_\w+)?|p|p_\w+|\w+_p|p_?hat"
MAIN_SCORE = r"score|(model|pred)\w*|\w+_1"
NEGATIVE_SCORE = r"(\w+_)?(0|no|not|false|neg|negative)(_\w+)?"  # the chance of the class that nobody asks about
RAW_SCORE = r"((model|raw|decision)_)?score|logits?|log_odds|decision_function"  # on any scale
PREDICTION = r"(\w+_)?(preds?|predict|predicted|predictions?|forecast|yhat|hat|ypred|fitted|model_output)(_\w+)?"
