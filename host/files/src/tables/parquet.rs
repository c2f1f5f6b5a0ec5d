//! Parquet, scanned by DataFusion through our own handles and cached footers.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::datasource::file_format::parquet::transform_schema_to_view;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileGroup, FileScanConfigBuilder, ParquetFileReaderFactory, ParquetSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::DataFusionError;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::object_store::path::Path;
use datafusion::parquet::arrow::arrow_reader::ArrowReaderOptions;
use datafusion::parquet::arrow::async_reader::AsyncFileReader;
use datafusion::parquet::arrow::parquet_to_arrow_schema;
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use sqlmoat_contract::Result;

use super::Loaded;
use super::merged::Merged;
use crate::Context;
use crate::cache::{Key, Weigh};
use crate::catalog::Location;
use crate::error::{external, in_file};
use crate::tree::{Opened, Tree, Version};

/// From this many columns it pays to filter first, and decode the others only for the rows that pass.
const WIDE: usize = 6;

struct Footer {
    metadata: Arc<ParquetMetaData>,
    schema: SchemaRef,
    version: Version,
}

impl Weigh for Footer {
    fn bytes(&self) -> usize {
        self.metadata.memory_size() + self.schema.fields().size()
    }
}

pub(super) fn load(context: &Context, location: &Location) -> Result<Loaded> {
    let footers: Vec<_> = location.paths.iter().map(|path| footer(context, path)).collect::<Result<_>>()?;
    let merged = Merged::of(location, &footers.iter().map(|footer| footer.schema.clone()).collect::<Vec<_>>())?;
    let rows = footers.iter().map(|footer| footer.metadata.file_metadata().num_rows() as usize).sum();
    let (mut files, mut by_location) = (Vec::new(), HashMap::new());
    for (index, (path, footer)) in location.paths.iter().zip(footers).enumerate() {
        let file =
            PartitionedFile::new(path, footer.version.length).with_partition_values(merged.partition_values(index)?);
        by_location.insert(file.path().clone(), (path.clone(), footer));
        files.push(file);
    }
    let schema =
        TableSchema::builder(merged.columns.clone()).with_table_partition_cols(merged.partition_fields()).build();
    let readers = Arc::new(Readers { tree: context.tree.clone(), by_location });
    Ok(Loaded {
        provider: Arc::new(ParquetTable { schema, files, rows, readers }),
        rows: Some(rows as u64),
        notes: Vec::new(),
    })
}

fn footer(context: &Context, path: &str) -> Result<Arc<Footer>> {
    context.call.check()?;
    let opened = context.tree.open(path)?;
    let version = opened.version;
    context.shared.cache.get_or_load(&Key::new(format!("footer {path}"), vec![version]), &context.call, || {
        let read = ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Optional);
        let mut reader = Reader { path: path.into(), opened, metadata: None };
        let metadata = futures::executor::block_on(read.load_and_finish(&mut reader, version.length))
            .map_err(|error| in_file(path, error))?;
        let about = metadata.file_metadata();
        let schema = parquet_to_arrow_schema(about.schema_descr(), about.key_value_metadata())
            .map_err(|error| in_file(path, error))?;
        Ok(Footer { metadata: Arc::new(metadata), schema: Arc::new(transform_schema_to_view(&schema)), version })
    })
}

#[derive(Debug)]
struct ParquetTable {
    schema: TableSchema,
    files: Vec<PartitionedFile>,
    rows: usize,
    readers: Arc<Readers>,
}

#[async_trait]
impl TableProvider for ParquetTable {
    fn schema(&self) -> SchemaRef {
        self.schema.table_schema().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>, DataFusionError> {
        let columns = projection.map_or(self.schema.file_schema().fields().len(), <[usize]>::len);
        let source = ParquetSource::new(self.schema.clone())
            .with_table_parquet_options(session.table_options().parquet.clone())
            .with_pushdown_filters(columns >= WIDE)
            .with_parquet_file_reader_factory(self.readers.clone());
        let bytes = self.files.iter().map(|file| file.object_meta.size as usize).sum();
        let statistics = Statistics::new_unknown(self.schema.table_schema())
            .with_num_rows(Precision::Exact(self.rows))
            .with_total_byte_size(Precision::Inexact(bytes));
        let scan = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(source))
            .with_file_group(FileGroup::new(self.files.clone()))
            .with_statistics(statistics)
            .with_projection_indices(projection.map(<[usize]>::to_vec))?
            .with_limit(limit);
        Ok(DataSourceExec::from_data_source(scan.build()))
    }
}

/// Opens each file when its turn comes, since a table can have more files than a process may hold open.
struct Readers {
    tree: Tree,
    by_location: HashMap<Path, (String, Arc<Footer>)>,
}

impl fmt::Debug for Readers {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Readers")
    }
}

impl ParquetFileReaderFactory for Readers {
    fn create_reader(
        &self,
        _: usize,
        file: PartitionedFile,
        _: Option<usize>,
        _: &ExecutionPlanMetricsSet,
    ) -> Result<Box<dyn AsyncFileReader + Send>, DataFusionError> {
        let (path, footer) = &self.by_location[file.path()];
        let opened = self.tree.open(path).map_err(external)?;
        if opened.version != footer.version {
            return Err(external(in_file(path, "the file changed while it was being read; run the query again")));
        }
        Ok(Box::new(Reader { path: path.clone(), opened, metadata: Some(footer.metadata.clone()) }))
    }
}

struct Reader {
    path: String,
    opened: Opened,
    /// None while the footer itself is being read.
    metadata: Option<Arc<ParquetMetaData>>,
}

impl AsyncFileReader for Reader {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes, ParquetError>> {
        let bytes =
            self.opened.read_range(range).map_err(|error| ParquetError::External(Box::new(in_file(&self.path, error))));
        ready(bytes.map(Bytes::from)).boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>, ParquetError>> {
        ready(self.metadata.clone().ok_or_else(|| ParquetError::General("the footer is not read yet".into()))).boxed()
    }
}
