channels:
- conda-forge
dependencies:
- python=3.11.7
- pip<=23.2.1
- pip:
  - defusedxml==0.7.1
  - filelock==4.7.0
  - igraph==1.0.0
  - joblib==1.6.0
  - mlflow==3.19.0
  - numba==0.68.1
  - numpy==2.4.6
  - pandas==3.1.2
  - pooch==1.9.0
  - pyarrow==26.0.1
  - pynndescent==0.8.2
  - python-calamine==0.12.0
  - pyyaml==6.0.5
  - regex==2027.1.3
  - scikit-learn==1.9.1
  - scikit-multilearn-ng==0.0.8
  - scipy==1.17.1
  - skops==0.16.0
  - threadpoolctl==3.8.0
name: mlflow-env
