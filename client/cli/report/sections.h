// Renders the report's page and sections. A section without data renders as empty HTML.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cli/output/points_card.h"
#include "client/cli/report/feature_effects.h"
#include "client/cli/report/html.h"
#include "client/cli/report/model_grid.h"
#include "client/cli/report/truncation.h"
#include "core/policy/policy.h"
#include "minrisk/v1/evaluation.pb.h"
#include "minrisk/v1/registry.pb.h"

namespace minrisk::cli::report {

// All input data for rendering a report.
struct ReportData {
  const v1::Model& model() const { return version.outline(); }

  // The version's assessment in `evaluation`. Empty if there is no evaluation.
  const v1::Assessment& assessment() const {
    return evaluation ? evaluation->assessments(0) : v1::Assessment::default_instance();
  }
  // The metrics of `evaluation`, else the out-of-fold training metrics. With neither, rows() is 0.
  const v1::Metrics& metrics() const {
    return evaluation ? assessment().metrics() : model().training().out_of_fold();
  }

  v1::Version version;
  FeatureEffects feature_effects;
  std::optional<PointsCard> points;
  v1::Generative generative;  // Empty for a model that contains rows.
  std::optional<FeaturePlane> plane;
  GridRegions regions;
  std::vector<ClassDensities> densities;
  std::string data_name;
  std::optional<v1::Evaluation> evaluation;
  std::string policy_name;
  std::optional<Policy> policy;
};

// Returns a self-contained HTML document whose Content-Security-Policy blocks external resources.
Html RenderPage(const ReportData& report_data);

// Returns a description of the model in one or two sentences.
Html RenderSummary(const ReportData& report_data);

Html RenderQualitySection(const ReportData& report_data);
Html RenderDecisionsSection(const ReportData& report_data);
Html RenderComparisonSection(const ReportData& report_data);
Html RenderAuditSection(const ReportData& report_data);
Html RenderPlaneSection(const ReportData& report_data);
Html RenderFeatureEffectsSection(const ReportData& report_data);
Html RenderMissingValuesSection(const ReportData& report_data);
Html RenderDensitiesSection(const ReportData& report_data);
Html RenderCalibrationSection(const ReportData& report_data);
Html RenderPointsSection(const ReportData& report_data);
Html RenderCoefficientsSection(const ReportData& report_data);
Html RenderTrainingSection(const ReportData& report_data);
Html RenderModelSection(const ReportData& report_data);

// Plots the mean loss against the cut-off. Requires a ROC curve.
Html RenderCostFigure(const ReportData& report_data);

}  // namespace minrisk::cli::report
