// Each step takes the atom that lowers the residual most: the one with the largest correlation,
// normalised by the length of its part outside the span of those already taken.
#include "sparselets/pursuit.hpp"

#include <Eigen/Dense>

#include "support/check.hpp"
#include "support/parallel.hpp"

namespace sparselets {

void pursue(const double* gram_data, const double* products, int atoms, int count, int nonzeros,
            std::int32_t* indices, double* values) {
  detail::require(nonzeros >= 1 && nonzeros <= atoms, "cannot take ", nonzeros, " non-zeros from ",
                  atoms, " atoms");
  const Eigen::Map<const Eigen::MatrixXd> gram(gram_data, atoms, atoms);
  const Eigen::ArrayXd lengths = gram.diagonal();
  // An atom with less than this left outside the span would need huge values that cancel.
  const Eigen::ArrayXd negligible = 1e-7 * lengths;

  detail::parallel_for(count, [&](std::size_t signal) {
    Eigen::ArrayXd correlation = Eigen::Map<const Eigen::ArrayXd>(products + signal * atoms, atoms);
    Eigen::ArrayXd outside = lengths;
    Eigen::MatrixXd basis(atoms, nonzeros);  // every atom along each orthogonalised choice
    Eigen::VectorXd along(nonzeros);         // the signal likewise
    std::int32_t* chosen = indices + signal * nonzeros;
    std::fill_n(chosen, nonzeros, 0);
    double explained = 0;
    int n = 0;
    for (; n < nonzeros; ++n) {
      Eigen::Index best;
      const double gain =
          (outside > negligible).select(correlation.square() / outside, 0.0).maxCoeff(&best);
      if (!(gain > 1e-14 * explained)) break;
      explained += gain;
      const double length = std::sqrt(outside[best]);
      chosen[n] = std::int32_t(best);
      basis.col(n) =
          (gram.col(best) - basis.leftCols(n) * basis.row(best).head(n).transpose()) / length;
      along[n] = correlation[best] / length;
      correlation -= along[n] * basis.col(n).array();
      outside -= basis.col(n).array().square();
    }
    Eigen::MatrixXd upper(n, n);
    for (int i = 0; i < n; ++i) upper.col(i) = basis.row(chosen[i]).head(n).transpose();
    Eigen::Map<Eigen::VectorXd> out(values + signal * nonzeros, nonzeros);
    out.setZero();
    out.head(n) = upper.triangularView<Eigen::Upper>().solve(along.head(n));
  });
}

}  // namespace sparselets
