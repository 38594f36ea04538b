pausestack_library(pausestack_report)
target_link_libraries(pausestack_report PUBLIC fmt::fmt-header-only PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
