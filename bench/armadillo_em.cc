// Runs Armadillo's EM for a diagonal mixture, from given means, unit variances and equal weights.
// The files hold rows of numbers as text. Prints the minimum CPU seconds of three runs, then the
// means in row-major order.

#define ARMA_DONT_USE_BLAS
#define ARMA_DONT_USE_LAPACK
#define ARMA_DONT_USE_WRAPPER
#define ARMA_NO_DEBUG

#include <algorithm>
#include <armadillo>
#include <cstdlib>
#include <ctime>
#include <iomanip>
#include <iostream>
#include <limits>
#include <string>

int main(int argc, char** argv) {
  arma::mat rows;
  arma::mat means;
  if (argc != 4 || !rows.load(argv[1]) || !means.load(argv[2])) {
    std::cerr << "Usage: armadillo-em ROWS MEANS ITERATIONS\n";
    return EXIT_FAILURE;
  }
  arma::inplace_trans(rows);
  arma::inplace_trans(means);
  const arma::uword component_count = means.n_cols;
  arma::gmm_diag mixture;
  std::clock_t min_ticks = std::numeric_limits<std::clock_t>::max();
  for (int run = 0; run < 3; ++run) {
    mixture.set_params(
        means, arma::ones(arma::size(means)),
        arma::ones<arma::rowvec>(component_count) / static_cast<double>(component_count));
    const std::clock_t start = std::clock();
    if (!mixture.learn(rows, component_count, arma::eucl_dist, arma::keep_existing, /*km_iter=*/0,
                       std::stoi(argv[3]), /*var_floor=*/0, /*print_mode=*/false)) {
      return EXIT_FAILURE;
    }
    min_ticks = std::min(min_ticks, std::clock() - start);
  }
  std::cout << std::setprecision(17) << static_cast<double>(min_ticks) / CLOCKS_PER_SEC;
  for (const double mean : mixture.means) std::cout << ' ' << mean;
  std::cout << '\n';
}
