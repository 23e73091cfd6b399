from .base import (
    Classifier as Classifier,
    Estimator as Estimator,
    Regressor as Regressor,
    Transformer as Transformer,
)
from .bayes import BernoulliNB as BernoulliNB, GaussianNB as GaussianNB, MultinomialNB as MultinomialNB
from .cluster.bisecting import BisectingKMeans as BisectingKMeans
from .cluster.kmeans import KMeans as KMeans
from .decomposition.pca import PCA as PCA
from .decomposition.truncated import TruncatedSVD as TruncatedSVD
from .density.dbscan import DBSCAN as DBSCAN
from .ensembles.adaboost import AdaBoostClassifier as AdaBoostClassifier
from .ensembles.bagging import BaggingClassifier as BaggingClassifier, BaggingRegressor as BaggingRegressor
from .ensembles.one_vs_rest import OneVsRestClassifier as OneVsRestClassifier
from .ensembles.stacking import (
    StackingClassifier as StackingClassifier,
    StackingRegressor as StackingRegressor,
)
from .ensembles.voting import VotingClassifier as VotingClassifier, VotingRegressor as VotingRegressor
from .exporting import to_onnx as to_onnx
from .inputs import Takes as Takes, as_dataset as as_dataset
from .landmarks.nystroem import Nystroem as Nystroem
from .landmarks.svm import SVC as SVC, SVR as SVR
from .linear.by_columns import ByColumns as ByColumns
from .linear.generalised import (
    GammaRegressor as GammaRegressor,
    PoissonRegressor as PoissonRegressor,
    TweedieRegressor as TweedieRegressor,
)
from .linear.lasso import ElasticNet as ElasticNet, Lasso as Lasso
from .linear.least_squares import LinearRegression as LinearRegression, Ridge as Ridge
from .linear.logistic import LogisticRegression as LogisticRegression
from .linear.sgd import SGDClassifier as SGDClassifier, SGDRegressor as SGDRegressor
from .linear.svm import LinearSVC as LinearSVC, LinearSVR as LinearSVR
from .metrics.classification import (
    accuracy_score as accuracy_score,
    balanced_accuracy_score as balanced_accuracy_score,
    confusion_matrix as confusion_matrix,
    f1_score as f1_score,
    precision_recall_fscore_support as precision_recall_fscore_support,
    precision_score as precision_score,
    recall_score as recall_score,
)
from .metrics.probabilities import log_loss as log_loss
from .metrics.ranking import roc_auc_score as roc_auc_score, roc_curve as roc_curve
from .metrics.regression import (
    mean_absolute_error as mean_absolute_error,
    mean_squared_error as mean_squared_error,
    r2_score as r2_score,
    root_mean_squared_error as root_mean_squared_error,
)
from .metrics.scorers import (
    get_scorer as get_scorer,
    get_scorer_names as get_scorer_names,
    make_scorer as make_scorer,
)
from .metrics.silhouette import silhouette_score as silhouette_score
from .mixture.model import GaussianMixture as GaussianMixture
from .neighbors.approximate import (
    ApproximateNeighborsClassifier as ApproximateNeighborsClassifier,
    ApproximateNeighborsRegressor as ApproximateNeighborsRegressor,
)
from .neighbors.exact import (
    KNeighborsClassifier as KNeighborsClassifier,
    KNeighborsRegressor as KNeighborsRegressor,
)
from .neural.perceptrons import MLPClassifier as MLPClassifier, MLPRegressor as MLPRegressor
from .pipeline import Pipeline as Pipeline, make_pipeline as make_pipeline
from .preparation.cleaning import TableCleaner as TableCleaner
from .preparation.column_transformer import (
    ColumnTransformer as ColumnTransformer,
    make_column_transformer as make_column_transformer,
)
from .preparation.imputing import SimpleImputer as SimpleImputer
from .preparation.one_hot import OneHotEncoder as OneHotEncoder
from .preparation.ordinal import OrdinalEncoder as OrdinalEncoder
from .preparation.robust import RobustScaler as RobustScaler
from .preparation.scalers import (
    MaxAbsScaler as MaxAbsScaler,
    MinMaxScaler as MinMaxScaler,
    StandardScaler as StandardScaler,
)
from .preparation.selectors import make_column_selector as make_column_selector
from .preparation.stateless import Binarizer as Binarizer, Normalizer as Normalizer
from .recommendation.als import ALS as ALS
from .saving import load as load, save as save
from .selection.search import GridSearchCV as GridSearchCV, RandomizedSearchCV as RandomizedSearchCV
from .selection.splitters import (
    GroupKFold as GroupKFold,
    KFold as KFold,
    ShuffleSplit as ShuffleSplit,
    StratifiedKFold as StratifiedKFold,
    StratifiedShuffleSplit as StratifiedShuffleSplit,
    train_test_split as train_test_split,
)
from .selection.validation import (
    cross_val_predict as cross_val_predict,
    cross_val_score as cross_val_score,
    cross_validate as cross_validate,
)
from .text.topics import LatentDirichletAllocation as LatentDirichletAllocation
from .text.vectorizers import (
    CountVectorizer as CountVectorizer,
    HashingVectorizer as HashingVectorizer,
    TfidfVectorizer as TfidfVectorizer,
)
from .text.weighting import TfidfTransformer as TfidfTransformer
from .text.word2vec import Word2Vec as Word2Vec
from .trees.boosters import (
    HistGradientBoostingClassifier as HistGradientBoostingClassifier,
    HistGradientBoostingRegressor as HistGradientBoostingRegressor,
)
from .trees.forest import (
    RandomForestClassifier as RandomForestClassifier,
    RandomForestRegressor as RandomForestRegressor,
)
from .trees.single import (
    DecisionTreeClassifier as DecisionTreeClassifier,
    DecisionTreeRegressor as DecisionTreeRegressor,
)
from .trees.text import export_text as export_text
