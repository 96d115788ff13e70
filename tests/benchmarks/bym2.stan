// Poisson BYM2 with the default priors. Areas are sorted by component, and the first component has no level.
data {
  int areas, edges, covariates, components;
  array[components] int sizes;
  array[edges] int first, second;
  vector[edges] root_scaling;
  array[areas] int observed;
  vector[areas] log_expected;
  matrix[areas, covariates] standard;
  real crude;
}
transformed data {
  int rest = areas - sizes[1];
}
parameters {
  real level;
  vector[covariates] slopes;
  real<lower=0> sigma;
  real<lower=0, upper=1> phi;
  sum_to_zero_vector[sizes[1]] mainland;
  vector[rest] others;
  vector[areas] iid;
}
transformed parameters {
  vector[areas] predictor = crude + level + sigma * (sqrt(phi) * append_row(mainland, others) + sqrt(1 - phi) * iid);
  if (covariates > 0) predictor += standard * slopes;
}
model {
  vector[areas] field = append_row(mainland, others);
  int start = 1;
  for (component in 2:components) {
    mean(segment(others, start, sizes[component])) ~ std_normal();
    start += sizes[component];
  }
  target += -0.5 * dot_self(root_scaling .* (field[first] - field[second]));
  level ~ normal(0, 10);
  slopes ~ normal(0, 10);
  sigma ~ exponential(-log(0.01));
  iid ~ std_normal();
  observed ~ poisson_log(log_expected + predictor);
}
